FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN scripts/image --root /image

# The binary, its C libraries and the CA roots: no shell and no package manager.
FROM scratch
COPY --from=build /image /
ENV PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/tributary"]
