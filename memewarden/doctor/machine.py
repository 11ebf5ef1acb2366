"""Check the models, the disk and the memory of this machine."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from memewarden.config.pretrained import Pretrained
from memewarden.config.settings import Settings
from memewarden.doctor.findings import Finding, fault, note, ok
from memewarden.errors import ModelUnavailable

GIGABYTE = 10**9
LEAST_FREE = 0.5 * GIGABYTE
# The downloads, and the networks that are prepared from them.
ROOM_FOR_MODELS = 4 * GIGABYTE
LEAST_MEMORY = 3 * GIGABYTE
CONTAINERS_LIMIT = Path("/sys/fs/cgroup/memory.max")


def models(settings: Settings) -> Iterator[Finding]:
    """Check what a worker here would load, without downloading or preparing anything."""
    from memewarden.models.bundle import Bundle
    from memewarden.models.ocr import load_reader
    from memewarden.models.runtime import Runtime

    try:
        runtime = Runtime.from_settings(settings)
        reader, bundle = load_reader(settings.ocr, runtime), Bundle.load(settings.model_dir)
    except ModelUnavailable as error:
        advice = "Correct MEMEWARDEN_MODEL_DIR, MEMEWARDEN_OCR or MEMEWARDEN_DEVICE, or unset it."
        yield fault("Models", f"{error} {advice}")
        return
    yield ok("Models", f"Model {bundle.version}, with {reader.name}, on {runtime.device.type}.")
    lora, semantify = bundle.backbone.lora, bundle.semantify
    needed = [bundle.backbone.clip, lora and lora.base, semantify and semantify.spec.language_model]
    if not (missing := [each.repo for each in needed if each and not _is_downloaded(each)]):
        return
    words = f"A worker here will first download {', '.join(missing)}."
    if trouble := _lack_of_room(settings.cache_dir, ROOM_FOR_MODELS):
        yield _for_a_worker(settings, "Models", f"{words} {trouble} Or set MEMEWARDEN_CACHE_DIR.")
    else:
        yield note("Models", words)


def _is_downloaded(model: Pretrained) -> bool:
    from huggingface_hub import snapshot_download

    from memewarden.models.hub import FILES

    try:
        snapshot_download(
            model.repo, revision=model.revision, allow_patterns=FILES, local_files_only=True
        )
    except FileNotFoundError:
        return False
    return True


def disk(settings: Settings) -> Finding:
    """Check that the database, or with PostgreSQL its backups, can be written."""
    folder = settings.data_dir
    if trouble := _lack_of_room(folder, LEAST_FREE):
        return fault("Disk", f"{trouble} Or set MEMEWARDEN_DATA_DIR.")
    free = shutil.disk_usage(_nearest(folder)).free
    words = f"{free / GIGABYTE:.1f} GB is free for {folder}."
    if not settings.database_url and free < settings.max_evidence_mb * 10**6:
        return note("Disk", f"{words} Evidence may fill that: lower MEMEWARDEN_MAX_EVIDENCE_MB.")
    return ok("Disk", words)


def _lack_of_room(folder: Path, needed: float) -> str | None:
    there = _nearest(folder)
    if not (there.is_dir() and os.access(there, os.W_OK)):
        return f"{there} is not a folder that this user can write in. Make it one."
    if (free := shutil.disk_usage(there).free) < needed:
        return (
            f"{folder} has {free / GIGABYTE:.1f} GB free, and needs {needed / GIGABYTE:.1f}. "
            "Make room."
        )
    return None


def _nearest(folder: Path) -> Path:
    """Return a folder, or the one in which it would be made."""
    return next(each for each in (folder, *folder.absolute().parents) if os.path.exists(each))  # noqa: PTH110 (Path.exists raises where it may not look)


def memory(settings: Settings) -> Finding:
    """Check that a worker fits in this machine or container."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):
        total = min(total, int(CONTAINERS_LIMIT.read_text()))
    words = f"{total / GIGABYTE:.1f} GB."
    if total >= LEAST_MEMORY:
        return ok("Memory", words)
    need = (
        f"A worker needs {LEAST_MEMORY // GIGABYTE} GB: add memory, or run it on another machine."
    )
    return _for_a_worker(settings, "Memory", f"{words} {need}")


def _for_a_worker(settings: Settings, part: str, words: str) -> Finding:
    """With a shared Redis, this machine may never run a worker."""
    return note(part, words) if settings.redis_url else fault(part, words)
