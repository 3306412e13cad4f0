# From the repository's root: docker build -f deploy/Dockerfile -t skiff .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -o /skiff ./cmd/skiff && mkdir /cache

FROM scratch
COPY --from=build /skiff /src/LICENSE /
# The certificates and the cache serve hf: models.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /cache /cache
ENV HF_HOME=/cache
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/skiff", "serve", "--addr", ":8080", "--log-json"]
