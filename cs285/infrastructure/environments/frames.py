"""Joining consecutive frames into one network input."""

from collections.abc import Sequence

import numpy as np


def join_frames(frames: Sequence[np.ndarray]) -> np.ndarray:
    """Concatenate equal-shaped frames, or batches of them, along the last axis. Oldest first."""
    first = frames[0]
    if len(frames) == 1:
        return first
    if first.dtype != np.uint8 or first.ndim < 3 or first.shape[-1] != 1:
        return np.concatenate(frames, axis=-1)
    import cv2  # slow to import, and only images need it

    # NumPy interleaves single channels a byte at a time. OpenCV does it many times faster.
    planes = [frame.reshape(-1, first.shape[-2]) for frame in frames]
    return cv2.merge(planes).reshape(*first.shape[:-1], len(frames))
