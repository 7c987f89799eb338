// Command stub stands in for the Actions runner in a real container. It takes one job from the
// simulated GitHub and prints the real runner's lines. As with the real one, SIGTERM cancels the job.
//
// Given arguments, it runs them as a script instead, which makes it a pod's sandbox or a plain container.
// A script is commands joined by ";":
//
//	write PATH TEXT   write a file
//	read PATH         add a file's content to the job's output
//	fill PATH MIB     write a file of that size
//	whoami            add the user's ID to the job's output
//	pause             wait for SIGTERM, then exit 0
//	hang              ignore SIGTERM and wait
//	exit CODE         exit
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/warmpool/warmpool/launcher"
	"github.com/warmpool/warmpool/test/githubsim/runner"
)

func main() {
	log.SetFlags(0)
	log.SetOutput(os.Stdout)
	var err error
	if len(os.Args) > 1 {
		_, err = runScript(strings.Join(os.Args[1:], " "))
	} else {
		err = listen(context.Background())
	}
	if err != nil {
		log.Fatal(err)
	}
}

func listen(ctx context.Context) error {
	conn, err := runner.Connect(ctx, os.Getenv(launcher.EnvJITConfig), nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	log.Print("Listening for Jobs")
	job, err := conn.NextJob(ctx)
	if err != nil {
		return err
	}

	log.Printf("Running job: %s", job.Name)
	output, err := runScript(job.Script)
	if err != nil {
		output += err.Error()
	}
	if err := conn.Work(ctx); err != nil {
		return err
	}
	if err := conn.Finish(ctx, output); err != nil {
		return err
	}
	log.Printf("Job %s completed with result: Succeeded", job.Name)
	return nil
}

func runScript(script string) (string, error) {
	var all strings.Builder
	for command := range strings.SplitSeq(script, ";") {
		var verb, first, second string
		_, _ = fmt.Sscan(command, &verb, &first, &second) // words that are absent stay empty
		output, err := runCommand(verb, first, second)
		all.WriteString(output)
		if err != nil {
			return all.String(), err
		}
	}
	return all.String(), nil
}

func runCommand(verb, first, second string) (string, error) {
	switch verb {
	case "":
	case "write":
		return "", os.WriteFile(first, []byte(second), 0o600)
	case "read":
		content, err := os.ReadFile(first)
		return string(content), err
	case "fill":
		mebibytes, err := strconv.Atoi(second)
		if err != nil {
			return "", err
		}
		return "", os.WriteFile(first, make([]byte, mebibytes<<20), 0o600)
	case "whoami":
		return strconv.Itoa(os.Getuid()), nil
	case "pause", "hang":
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, syscall.SIGTERM)
		for <-signals; verb == "hang"; {
			<-signals
		}
	case "exit":
		code, err := strconv.Atoi(first)
		if err != nil {
			return "", err
		}
		os.Exit(code)
	default:
		return "", fmt.Errorf("unknown command %q", verb)
	}
	return "", nil
}
