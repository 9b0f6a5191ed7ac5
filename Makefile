# 'make tools' installs what the linter and the conformance tests need under .tools, from conda-forge, npm and Debian.
CONDA = micromamba create --yes --quiet --no-pyc --channel conda-forge --prefix $(CURDIR)/.tools
export PATH := $(CURDIR)/.tools/bin:$(PATH)
# The release of Slurm that the conformance tests run on: 26.05, 24.11 or 22.05.
export SLURM ?= 26.05

.PHONY: build dist test race fuzz lint generate generated tidy conformance kueue bench tools

build:
	CGO_ENABLED=0 go build -trimpath -o berth ./cmd/berth

TARGETS = linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	deploy/dist $(TARGETS)

test:
	go test ./...

# These start whole servers, and so run what is concurrent.
race:
	CGO_ENABLED=1 go test -count=1 -race ./internal/testing/apitest ./berthtest

# Go fuzzes one target at a time. What it finds lands in testdata/fuzz, and is a test from then on.
FUZZTIME = 30s
fuzz:
	git grep -Eo '^func Fuzz\w+' | while IFS=': ' read -r file _ name; do \
		go test ./$$(dirname $$file) -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x || exit; done

# Each file is vetted once. golangci-lint's govet has vet's analyzers, and spares the huge client libraries a second reading.
# Its cache names files by their full paths, so one that checkouts share reports on files that have since gone.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/.lint-cache
lint: tools
	.tools/actionlint/bin/actionlint .github/workflows/*.yml
	go vet ./...
	golangci-lint run --disable govet
	cd conformance && golangci-lint run ./... ../examples/go/...

generate:
	go generate ./...

# Fails if generating changes anything.
GENERATED = internal/wire/gce/types.go docs/openapi.yaml docs/reference/commands.md
generated:
	@before=$$(cksum $(GENERATED)) && go generate ./... && [ "$$before" = "$$(cksum $(GENERATED))" ] || \
		{ echo "Generated files were out of date. Commit what 'make generate' writes." >&2; exit 1; }

tidy:
	for module in . conformance examples/go; do go mod tidy -C $$module -diff || exit; done

conformance: tools
	conformance/run

# Runs a job through Kueue's own controller, whose first build takes about ten minutes of one core.
KUEUE_CONTROLLER ?= $(CURDIR)/.tools/kueue/kueue
kueue: tools $(KUEUE_CONTROLLER)
	KUEUE_CONTROLLER=$(KUEUE_CONTROLLER) conformance/run -test.run Kueue -test.v

$(CURDIR)/.tools/kueue/kueue: | .tools/bin/golangci-lint
	GOBIN=$(CURDIR)/$(@D) go install -gcflags='sigs.k8s.io/kueue/...=-N -l' -ldflags='-s -w' \
		sigs.k8s.io/kueue/cmd/kueue@$$(go list -C conformance -m -f '{{.Version}}' sigs.k8s.io/kueue)

bench: tools .tools/slurm-22.05 build
	go test ./bench -run '^$$' -bench ShareSold -benchtime 1x
	go test ./bench -run '^$$' -bench 'Decision|Repack|Failure|Get|Pages' -benchtime 10x
	go test ./bench -run '^$$' -bench 'Trace|SliceBooking' -benchtime 1x
	go test ./bench -run '^$$' -bench 'Import|Connect|Series' -benchtime 3x
	go test ./bench -run '^$$' -bench 'Limits|RefusalAt' -benchtime 3x -timeout 30m
	go test ./bench -run '^$$' -bench 'ClockMove|Waitlist|Waiters|ReportAfterLoans' -benchtime 1x
	PATH="$(CURDIR):$$PATH" go test ./bench -run '^$$' -bench ReadsOf -benchtime 1x -timeout 30m
	go test ./internal/scheduler/slurm -run '^$$' -bench Observe -benchtime 21x
	go test ./internal/core/planner -run NoEarlierStart -v -hosts 1152 -seeds 6
	conformance/run -test.run '^$$' -test.bench 'Gcloud' -test.benchtime 10x
	$(MAKE) --jobs=2 --output-sync bench-site bench-clearing
	SLURM=22.05 conformance/run -test.run '^$$' -test.bench 'AgainstS(lurm|QLite)|BusyFleet' -test.benchtime 1x -test.timeout 60m

# These mostly wait for their schedulers, so they run side by side.
.PHONY: bench-site bench-clearing
bench-site:
	conformance/run -test.run '^$$' -test.bench 'Soak/^(Slurm|ClearingKubernetes)$$' -test.benchtime 1x -test.timeout 60m
bench-clearing:
	conformance/run -test.run '^$$' -test.bench 'Soak/^(Kubernetes|ClearingSlurm)$$|OwnersWait' -test.benchtime 1x -test.timeout 60m

CLIENTS = $(addprefix .tools/,bin/gcloud actionlint terraform provider-7.11.0 provider-7.33.0 kubernetes npm/node_modules/axe-core slurm-$(SLURM))
tools: $(CLIENTS)

# micromamba will not take over a folder that exists, so this comes first. The rest can go side by side, with 'make -j'.
$(CLIENTS): | .tools/bin/golangci-lint
.tools/bin/golangci-lint:
	$(CONDA) golangci-lint=2.12.2 python=3.12

# Linking gcloud's 50,000 files takes micromamba minutes, so gcloud runs from where it is unpacked.
# All that the install would do besides is to tell its launcher where Python is.
.tools/bin/gcloud:
	CONDA_PKGS_DIRS=$(CURDIR)/.tools/gcloud $(CONDA)/gcloud-unlinked --download-only --no-deps 'google-cloud-sdk=588=py312*'
	launcher=$$(find .tools/gcloud -path '*/share/*/bin/gcloud' -print -quit) && \
		sed -i 's|^export CLOUDSDK_PYTHON=.*|export CLOUDSDK_PYTHON=$(CURDIR)/.tools/bin/python|' "$$launcher" && \
		ln -sr "$$launcher" $@

.tools/terraform:
	$(CONDA)/terraform terraform=1.15 google-api-python-client=2.193

.tools/actionlint:
	$(CONDA)/actionlint --no-deps actionlint=1.7

.tools/provider-%:
	$(CONDA)/provider-$* --no-deps terraform-provider-google=$*

.tools/kubernetes:
	$(CONDA)/kubernetes kubernetes-server=1.34 kubernetes-client=1.34 etcd

.tools/slurm-%: | .tools/bin/golangci-lint
	conformance/fetch-slurm $* $@

.tools/npm/node_modules/axe-core:
	mkdir -p .tools/npm
	npm install --prefix .tools/npm --no-save --no-audit --no-fund axe-core@4.14.1
