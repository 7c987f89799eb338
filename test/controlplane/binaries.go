package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// BinEnv names the variable that points to a folder of control plane binaries.
const BinEnv = "WARMPOOL_TEST_BIN"

const (
	etcd              = "etcd"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"
	kubectl           = "kubectl"

	condaVersion  = "1.34.3"
	sourceVersion = "1.37.2" // that of k8s.io/kubernetes in tools/go.mod

	condaTimeout = 10 * time.Minute
	buildTimeout = time.Hour
)

var requiredBinaries = []string{etcd, apiServer, controllerManager, scheduler, kubectl}

// Install makes sure that Start finds every binary it needs, and returns their paths.
// Building them takes longer than go test waits by default.
func Install(ctx context.Context) ([]string, error) {
	var paths []string
	for _, name := range requiredBinaries {
		path, err := Binary(ctx, name)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// Binary returns the path of etcd, kubectl, kubelet or a kube-* component. It takes it from the
// folder in WARMPOOL_TEST_BIN if that is set, else from conda-forge if there is a conda client,
// else builds it from source. Downloads and builds happen once, into the user's cache folder.
func Binary(ctx context.Context, name string) (string, error) {
	if dir := os.Getenv(BinEnv); dir != "" {
		path, err := filepath.Abs(filepath.Join(dir, name))
		if err != nil || !exists(path) {
			return "", fmt.Errorf("%s is %q, which holds no %s: add it there, or unset the variable to have it installed", BinEnv, dir, name)
		}
		return path, nil
	}

	userCache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no place for %s: %w; set %s to a folder that holds it", name, err, BinEnv)
	}
	cache := binaryCache(filepath.Join(userCache, "warmpool"))
	unlock, err := cache.lock()
	if err != nil {
		return "", err
	}
	defer unlock()
	return cache.binary(ctx, name)
}

// binaryCache is a folder shared by every test process of the user.
type binaryCache string

func (c binaryCache) binary(ctx context.Context, name string) (string, error) {
	prefix := filepath.Join(string(c), "conda-"+condaVersion)
	installed := filepath.Join(prefix, "bin", name)
	sourceDir := filepath.Join(string(c), "source-"+sourceVersion)

	// Once anything was built from source, stay with that, so that versions do not mix.
	if !exists(sourceDir) {
		switch err := installFromConda(ctx, prefix); {
		case err == nil && exists(installed):
			return installed, nil
		case ctx.Err() != nil:
			return "", ctx.Err()
		case err != nil && !errors.Is(err, errNoConda):
			fmt.Fprintf(os.Stderr, "conda-forge did not provide %s: %v\n", name, err)
		}
	}
	built := filepath.Join(sourceDir, name)
	if exists(built) {
		return built, nil
	}
	if err := buildFromSource(ctx, name, built); err != nil {
		return "", fmt.Errorf("building %s (set %s to a folder of binaries to avoid this): %w", name, BinEnv, err)
	}
	return built, nil
}

// lock waits for other test processes, since go test starts several packages at once.
func (c binaryCache) lock() (func(), error) {
	if err := os.MkdirAll(string(c), 0o750); err != nil {
		return nil, err
	}
	file, err := os.Create(filepath.Join(string(c), "lock"))
	if err != nil {
		return nil, err
	}
	unlock := func() { _ = file.Close() }
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		unlock()
		return nil, fmt.Errorf("locking %s: %w", file.Name(), err)
	}
	return unlock, nil
}

var errNoConda = errors.New("no conda client")

func installFromConda(ctx context.Context, prefix string) error {
	// A conda environment cannot be renamed into place, so a marker tells a whole one from an interrupted one.
	marker := filepath.Join(prefix, "complete")
	if exists(marker) {
		return nil
	}
	for _, client := range []string{"micromamba", "mamba", "conda"} {
		if _, err := exec.LookPath(client); err != nil {
			continue
		}
		if err := os.RemoveAll(prefix); err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "Installing Kubernetes %s from conda-forge into %s\n", condaVersion, prefix)
		_, err := output(ctx, condaTimeout, client, "create", "--yes", "--quiet", "--prefix", prefix,
			"--override-channels", "--channel", "conda-forge",
			"kubernetes-server="+condaVersion, "kubernetes-client="+condaVersion, "etcd")
		if err != nil {
			return err
		}
		return os.WriteFile(marker, nil, 0o600)
	}
	return errNoConda
}

func buildFromSource(ctx context.Context, name, path string) error {
	dir, err := output(ctx, time.Minute, "go", "list", "-f", "{{.Dir}}", "github.com/warmpool/warmpool/test/controlplane")
	if err != nil {
		return err
	}
	pkg := "k8s.io/kubernetes/cmd/" + name
	if name == etcd {
		pkg = "go.etcd.io/etcd/server/v3"
	}
	version := strings.Split(sourceVersion, ".")
	ldflags := fmt.Sprintf("-s -w -X %[1]s.gitVersion=v%[2]s -X %[1]s.gitMajor=%[3]s -X %[1]s.gitMinor=%[4]s",
		"k8s.io/component-base/version", sourceVersion, version[0], version[1])

	fmt.Fprintf(os.Stderr, "Building %s from source into %s; this takes minutes, once\n", name, filepath.Dir(path))
	partial := path + ".partial"
	if _, err := output(ctx, buildTimeout, "go", "build", "-C", filepath.Join(dir, "tools"), "-ldflags", ldflags, "-o", partial, pkg); err != nil {
		return err
	}
	return os.Rename(partial, path)
}

func output(ctx context.Context, timeout time.Duration, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	out, err := exec.CommandContext(ctx, name, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("%s %s: %w:\n%s", name, args[0], err, lastLines(exit.Stderr))
	}
	return strings.TrimSpace(string(out)), err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
