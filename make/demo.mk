.PHONY: demo
demo: ## Watch two pools run simulated jobs on a local control plane; FOR=30s ends by itself
	@echo 'Building. The first time takes minutes, and fetches a Kubernetes control plane.'
	@$(MAKE) --no-print-directory --silent build test-binaries >/dev/null
	@go build -o bin/demo ./test/demo
	@exec bin/demo -warmpool bin/warmpool -for '$(FOR)'
