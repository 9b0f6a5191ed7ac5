# 'make tools' installs gcloud and golangci-lint from conda-forge, and axe-core from npm, under .tools.
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: build test race lint generate generated conformance bench tools

build:
	CGO_ENABLED=0 go build -trimpath -o berth ./cmd/berth

test:
	go test ./...

race:
	go test -race ./...

lint: tools
	go vet ./...
	golangci-lint run
	cd conformance && go vet ./... && golangci-lint run

generate:
	go generate ./...

# Fails if generating changes anything.
GENERATED = internal/gce/types.go docs/openapi.yaml docs/commands.md
generated:
	@before=$$(cksum $(GENERATED)) && go generate ./... && [ "$$before" = "$$(cksum $(GENERATED))" ] || \
		{ echo "Generated files were out of date. Commit what 'make generate' writes." >&2; exit 1; }
	go mod tidy -diff

conformance: tools
	conformance/run

bench: tools
	go test ./bench -run '^$$' -bench ShareSold -benchtime 1x
	go test ./bench -run '^$$' -bench 'Decision|Repack|Failure|Get|Pages' -benchtime 10x
	conformance/run -test.run '^$$' -test.bench . -test.benchtime 10x

tools: .tools/npm/node_modules/axe-core

.tools/npm/node_modules/axe-core: | .tools/bin/gcloud
	mkdir -p .tools/npm
	npm install --prefix .tools/npm --no-save --no-audit --no-fund axe-core@4.14.1

.tools/bin/gcloud:
	micromamba create --yes --quiet --prefix $(CURDIR)/.tools --channel conda-forge google-cloud-sdk=588 golangci-lint=2.12.2
