.PHONY: test-node
test-node: ## Run the real images under a real kubelet (needs root and Linux)
	go test -tags node -count=1 -parallel 8 -timeout 60m -v ./test/node
