// Command install fetches or builds the control plane's binaries and prints their paths.
package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/warmpool/warmpool/test/controlplane"
)

func main() {
	paths, err := controlplane.Install(context.Background())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Fprintln(os.Stdout, strings.Join(paths, "\n"))
}
