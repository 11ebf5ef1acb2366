# One image for the bot and its workers, on a CPU or a GPU: torch's wheels bring CUDA with them.
FROM python:3.11-slim

ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1

RUN apt-get update \
    && apt-get install -y --no-install-recommends redis-server tesseract-ocr \
    && rm -rf /var/lib/apt/lists/*

# The dependencies come first, so that a change to the code does not download them again.
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
RUN mkdir memewarden && touch memewarden/__init__.py && pip install ".[postgres]"
COPY memewarden memewarden
RUN pip install --no-deps --force-reinstall .

RUN useradd --create-home --uid 10001 memewarden \
    && install -d -o memewarden -m 700 /data /key /models
USER 10001
WORKDIR /home/memewarden

ENV MEMEWARDEN_DATA_DIR=/data \
    MEMEWARDEN_KEY_FILE=/key/key \
    MEMEWARDEN_CACHE_DIR=/models/prepared \
    HF_HOME=/models/downloads \
    MEMEWARDEN_CONSOLE_HOST=0.0.0.0
EXPOSE 8750

HEALTHCHECK --interval=30s --timeout=20s --start-period=2m CMD ["memewarden", "health"]
CMD ["memewarden", "run"]
