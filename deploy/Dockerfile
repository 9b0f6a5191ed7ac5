# From the repository's root:
#   docker build -f deploy/Dockerfile -t berth:local .
#   docker run -p 127.0.0.1:8470:8470 -v berth:/var/lib/berth -e BERTH_OPERATOR_TOKEN berth:local
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY internal internal
ARG VERSION=devel
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X github.com/berth/berth/internal/cli.version=$VERSION" -o /out/usr/bin/berth ./cmd/berth && \
    install -D -m 644 -t /out/etc/ssl/certs /etc/ssl/certs/ca-certificates.crt && \
    install -d -m 1777 /out/tmp && \
    install -d /out/var/lib/berth

FROM scratch
COPY --from=build /out /
COPY --from=build --chown=65532:65532 /out/var /var
# Kubernetes' runAsNonRoot needs a number.
USER 65532:65532
VOLUME /var/lib/berth
EXPOSE 8470
ENTRYPOINT ["/usr/bin/berth"]
CMD ["serve", "--listen=:8470", "--allow-plain-http", "--data=/var/lib/berth"]
