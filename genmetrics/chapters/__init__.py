"""What the notebooks share: their parameters, their evidence, and how results reach the page."""

from genmetrics.chapters.chapter import Chapter

__all__ = ["Chapter"]
