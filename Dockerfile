FROM python:3.11.14-slim-bookworm AS build
RUN pip install --no-cache-dir uv
RUN python -m venv /opt/moodwire
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY models models
COPY stream stream
COPY trainer trainer
COPY cli cli
# The trainer's image sets EXTRAS=[train]. Workers do without torch.
ARG EXTRAS=
RUN uv pip install --no-cache --compile-bytecode --python /opt/moodwire/bin/python \
    --constraints constraints.txt ".${EXTRAS}"

FROM python:3.11.14-slim-bookworm
RUN useradd --create-home --uid 10001 moodwire \
    && install --directory --owner moodwire /data /models
COPY --from=build /opt/moodwire /opt/moodwire
ENV PATH=/opt/moodwire/bin:$PATH \
    MOODWIRE_HOME=/data \
    NUMBA_CACHE_DIR=/home/moodwire/kernels
USER moodwire
WORKDIR /home/moodwire
# Compiles the kernels now, so that a worker starts in seconds.
RUN moodwire score --text "hello"
ENTRYPOINT ["moodwire"]
CMD ["worker"]
