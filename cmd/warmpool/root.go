package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/warmpool/warmpool/cmd/warmpool/internal/controller"
)

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "warmpool",
		Short:         "Keep ephemeral GitHub Actions runners warm on Kubernetes",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(controller.NewCommand(cmp.Or(version, "dev")))
	return root
}
