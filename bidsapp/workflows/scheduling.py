"""Subjects and their exams, several at a time, in threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import TypeVar

from bidsapp.progress import track

Result = TypeVar("Result")


def exams_at_once(nprocs: int, device: str) -> int:
    """On the CPU the networks take half of the time and run one at a time, so few threads help."""
    return nprocs if device == "cuda" else min(nprocs, 2 + nprocs // 8)


def for_each_subject(subjects: Sequence[str], work: Callable[[str, Executor], Result], threads: int) -> list[Result]:
    """`work` gets a subject, and the pool to run its exams in."""
    exam_pool, subject_pool = ThreadPoolExecutor(threads), ThreadPoolExecutor(threads + 1)
    try:
        results = subject_pool.map(lambda subject: work(subject, exam_pool), subjects)
        return list(track(results, len(subjects), "Subjects"))
    finally:
        # On Ctrl-C, what has not begun never does.
        subject_pool.shutdown(wait=False, cancel_futures=True)
        exam_pool.shutdown(cancel_futures=True)
