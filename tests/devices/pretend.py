"""Two pretend GPUs. They compute on the CPU, but refuse what a real one refuses, and count waits.

Registering a backend cannot be undone, so import this only in a process of its own.
"""

from collections import Counter
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import torch
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

NAME, aten = "pretend", torch.ops.aten
counts = Counter()
"""`operations` on the device; and `waits`, where the host needs a result before it goes on."""
_generator = torch.Generator()
_SIZED_BY_VALUES = {"nonzero", "_unique2", "unique_dim", "masked_select", "bincount", "equal"}
_TAKE_HOST_INDICES = {"index", "index_put", "index_put_", "_index_put_impl_"}


class OnDevice(torch.Tensor):
    @staticmethod
    def __new__(cls, values, index):
        assert values.dtype != torch.float64 or not values.ndim, "MPS has no float64"
        self = torch.Tensor._make_wrapper_subclass(
            cls,
            values.shape,
            values.stride(),
            values.storage_offset(),
            dtype=values.dtype,
            device=torch.device(NAME, index or 0),
        )
        self.values_ = values
        return self

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __repr__(self):
        return f"OnDevice({self.values_})"

    def untyped_storage(self):
        return self.values_.untyped_storage()

    def data_ptr(self):
        return self.values_.data_ptr()

    def tolist(self):
        return self.cpu().tolist()

    def __setattr__(self, name, value):
        if name == "data":
            self.values_ = value.values_
        super().__setattr__(name, value)

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), func.overloadpacket.__name__
        tensors = []
        _each_tensor(tensors.append, [args, kwargs])
        checked = [args[0], *args[2:3]] if name in _TAKE_HOST_INDICES else tensors
        devices = {each.device for each in checked if each.ndim or not each.is_cpu}
        if name != "copy_" and (len(devices) > 1 or (checked[0].is_cpu and checked is not tensors)):
            raise RuntimeError(f"Expected all tensors to be on the same device: {func}, {devices}")
        own = next(each.device for each in tensors if not each.is_cpu)
        target = torch.device(kwargs.pop("device", None) or own)
        masks = name == "index" and any(i is not None and i.dtype == torch.bool for i in args[1])
        to_host = target.type == "cpu" or (name == "copy_" and args[0].is_cpu)
        counts["operations"] += 1
        counts["on the second"] += own.index == 1
        counts["waits"] += to_host or masks or name in {*_SIZED_BY_VALUES, "_local_scalar_dense"}
        plain = _each_tensor(lambda x: x.values_ if isinstance(x, cls) else x, [args, kwargs])
        is_random = torch.Tag.nondeterministic_seeded in func.tags
        with _own_random_numbers() if is_random else nullcontext():
            found = (_histogram if name == "histc" else func)(*plain[0], **plain[1])
        if to_host:
            return args[0] if name == "copy_" else found
        wrappers = {id(each.values_): each for each in tensors if isinstance(each, cls)}

        def wrapped(x):
            if func._schema.is_mutable and id(x) in wrappers:
                return wrappers[id(x)]
            return cls(x, target.index)

        return _each_tensor(wrapped, found)


def _each_tensor(change, value):
    """Do what torch's `tree_map_only` does, which would take most of a small operation's time."""
    if isinstance(value, torch.Tensor):
        return change(value)
    if isinstance(value, dict):
        return {key: _each_tensor(change, each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)([_each_tensor(change, each) for each in value])
    return value


@contextmanager
def _own_random_numbers():
    """From the same seed, a GPU draws other numbers than the CPU."""
    host = torch.get_rng_state()
    torch.set_rng_state(_generator.get_state())
    yield
    _generator.set_state(torch.get_rng_state())
    torch.set_rng_state(host)


def _histogram(values, *args, **kwargs):
    """CUDA counts integers too, and the CPU does not."""
    return torch.histc(values.float(), *args, **kwargs).to(values.dtype)


def _factory(func):
    def make(*args, device=None, pin_memory=None, **kwargs):
        return OnDevice(func(*args, **kwargs), device.index)

    return make


def _copy(source, target, non_blocking=False):
    """`torch.tensor(values, device=...)` comes here."""
    target.values_.copy_(source)
    return target


_module = SimpleNamespace(
    is_available=lambda: True,
    is_initialized=lambda: True,
    current_device=lambda: 0,
    device_count=lambda: 2,
    _is_in_bad_fork=lambda: False,
    manual_seed_all=lambda seed: _generator.manual_seed(seed ^ 1),
    mem_get_info=lambda device: (2**33, 2**33),
    get_amp_supported_dtype=lambda: [torch.bfloat16, torch.float16],
)
_setup_privateuseone_for_python_backend(NAME, _module)
_library = torch.library.Library("aten", "IMPL")
for _func in (
    aten.empty.memory_format,
    aten.empty_strided.default,
    aten.arange.start_step,
    aten.arange.start,
    aten.arange.default,
    aten.eye.default,
):
    _library.impl(_func, _factory(_func), "PrivateUse1")
_library.impl("_copy_from", _copy, "PrivateUse1")
torch.accelerator.empty_cache = lambda: None  # It needs an allocator in C++.
# A subclass of Tensor cannot be viewed in inference mode.
torch.inference_mode = lambda mode=True: torch.no_grad() if mode else torch.enable_grad()
# Under autocast, they go on computing in float32.
_fallbacks = torch.library.Library("_", "IMPL")
_fallbacks.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
