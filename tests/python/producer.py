"""Another library's device array, as far as DLPack shows one. Its memory is really a DeviceArray's."""

import ctypes

from on_device import to_device

CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
Deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
Numbers = ctypes.POINTER(ctypes.c_int64)


class Tensor(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", Numbers),
        ("strides", Numbers),
        ("byte_offset", ctypes.c_uint64),
    ]


class Unversioned(ctypes.Structure):
    _fields_ = [("tensor", Tensor), ("context", ctypes.c_void_p), ("deleter", Deleter)]


class Versioned(ctypes.Structure):
    _fields_ = [
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", Deleter),
        ("flags", ctypes.c_uint64),
        ("tensor", Tensor),
    ]


NAMES = {Unversioned: b"dltensor", Versioned: b"dltensor_versioned"}
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
# The tensors that consumers hold, by address.
LOANS = {}
end_loan = Deleter(LOANS.pop)


def inside(capsule, kind=Versioned):
    """The capsule's tensor, which lives as long as the capsule."""
    return kind.from_address(capsule_pointer(capsule, NAMES[kind]))


class Foreign:
    """Shows the device's copy of `whole` as `view` shows `whole`. Keywords falsify the tensor's fields."""

    def __init__(self, whole, view=None, home=None, **fields):
        self.whole, self.view, self.fields = whole, whole if view is None else view, fields
        self.home = home or to_device(whole)
        self.loan = self.home.__dlpack__(stream=-1, max_version=(1, 0))
        self.address = inside(self.loan).tensor.data

    def part(self, view, **fields):
        return type(self)(self.whole, view, self.home, **fields)

    def __dlpack_device__(self):
        kind, number = self.home.__dlpack_device__()
        return self.fields.get("device_type", kind), self.fields.get("device_id", number)

    def __dlpack__(self, *, stream=None, max_version=None):
        assert max_version[0] == 1
        return self.capsule(Versioned(major=1))

    def capsule(self, managed):
        view = self.view
        shape = (ctypes.c_int64 * view.ndim)(*view.shape)
        strides = (ctypes.c_int64 * view.ndim)(*(stride // view.itemsize for stride in view.strides))
        managed.tensor = Tensor(
            self.address,
            *self.__dlpack_device__(),
            view.ndim,
            CODES[view.dtype.kind],
            8 * view.itemsize,
            1,
            shape,
            None if view.flags.c_contiguous else strides,
            view.ctypes.data - self.whole.ctypes.data,
        )
        managed.deleter = end_loan
        for name, value in self.fields.items():
            setattr(managed.tensor if hasattr(Tensor, name) else managed, name, value)
        LOANS[ctypes.addressof(managed)] = managed, shape, strides, self.home
        return new_capsule(ctypes.addressof(managed), NAMES[type(managed)], None)

    def numpy(self):
        """The values of `whole` on the device."""
        return self.home.numpy()


class OldForeign(Foreign):
    def __dlpack__(self, stream=None):
        return self.capsule(Unversioned())
