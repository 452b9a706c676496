"""The structs of mpgcn.h, for ctypes."""

import ctypes


class CFrame(ctypes.Structure):
    _fields_ = (
        *(("time", ctypes.c_double), ("people", ctypes.c_int)),
        *((name, ctypes.c_void_p) for name in ("poses", "scores", "tracks", "objects")),
    )


class COptions(ctypes.Structure):
    _fields_ = (("fps", ctypes.c_double), ("height_window_and_hop", ctypes.c_int * 3))


class CEvent(ctypes.Structure):
    _fields_ = (
        *(("start", ctypes.c_double), ("end", ctypes.c_double)),
        *(("label", ctypes.c_int), ("score", ctypes.c_double)),
    )


class CDetail(ctypes.Structure):
    _fields_ = (
        *(("announced", ctypes.c_double), ("people", ctypes.c_int)),
        ("tracks", ctypes.POINTER(ctypes.c_int32)),
    )


class CWindow(ctypes.Structure):
    _fields_ = (
        *(("start", ctypes.c_double), ("end", ctypes.c_double)),
        ("logits", ctypes.POINTER(ctypes.c_float)),
        ("trust", ctypes.c_double),
    )
