# From the repository's root: docker build -f deploy/mpi.Dockerfile -t skiff-mpi .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -tags mpi -trimpath -o /skiff ./cmd/skiff

# The operator's image has Debian's MPICH, the user mpiuser, and an SSH server on port 2222 for mpiexec.
FROM mpioperator/mpich:v0.8.2
COPY --from=build /skiff /usr/local/bin/
COPY --from=build /src/LICENSE /usr/local/share/skiff/
# The certificates serve hf: models.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
