.PHONY: test-binaries
test-binaries: ## Fetch or build the control plane that the tests run on
	go run ./test/controlplane/install
