# Build from the top of the repository: docker build -f deploy/Dockerfile .

# clevercsv (C) and pendulum (Rust) have no wheels for this Python. The full image has gcc.
FROM python:3.15 AS build
COPY --from=rust:1.100-slim /usr/local/cargo /usr/local/cargo
COPY --from=rust:1.100-slim /usr/local/rustup /usr/local/rustup
ENV CARGO_HOME=/usr/local/cargo RUSTUP_HOME=/usr/local/rustup PATH=/usr/local/cargo/bin:$PATH
RUN --mount=type=bind,target=/source,rw \
    python -m venv /opt/hubbub \
    && /opt/hubbub/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.15-slim
COPY --from=build /opt/hubbub /opt/hubbub
ENV PATH=/opt/hubbub/bin:$PATH
RUN useradd --uid 10001 --create-home hubbub \
    && install -d -o hubbub -m 700 /data

USER 10001
WORKDIR /home/hubbub

# Compiles the models now, so that a container on the same kind of processor starts in seconds.
RUN hubbub simulate chat --posts 5000 | hubbub replay - --data warm-up && rm -r warm-up

EXPOSE 8750
ENTRYPOINT ["hubbub"]
CMD ["serve", "--host", "0.0.0.0", "--data", "/data"]
