"""A stand-in GPU. Tensors stay on the CPU, their storages carry a tag, and torch's functions keep CUDA's rules.

It refuses mixed devices, `.numpy()`, a generator of the other device and integer products. It says nothing of real
kernels, autocast, CUDA graphs or NCCL.
"""

import contextlib

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")

# These take tensors of any devices, and give one on the first's.
ACROSS_DEVICES = {"copy_", "expand_as", "view_as", "reshape_as", "new_tensor", "is_same_size", "__set__"}
ACROSS_DEVICES |= {"_has_compatible_shallow_copy_type"}
# Others accept a CPU scalar beside CUDA tensors.
NO_SCALARS = {"cat", "stack", "equal", "index_select", "gather", "searchsorted", "scatter_", "index_copy_"}
PRODUCTS = {"matmul", "__matmul__", "mm", "bmm", "addmm", "mv", "dot", "linear", "einsum"}
UNTOUCHED = {"device", "_parse_to", "dim", "size", "__len__"}
GPU_ATTRIBUTES = {"device": GPU, "is_cpu": False, "is_cuda": True}


class DeviceError(RuntimeError):
    pass


def _storage(tensor):
    with torch._C.DisableTorchFunction():
        return tensor.untyped_storage() if tensor.layout == torch.strided else tensor


def on_gpu(tensor):
    return getattr(_storage(tensor), "on_gpu", False)


def tagged(tensor):
    _storage(tensor).on_gpu = True
    return tensor


def is_cuda(device):
    return torch.device(device).type == "cuda"


def tensors_in(*things):
    return [leaf for leaf in tree_leaves(things) if isinstance(leaf, Tensor)]


class Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        generator = super().__new__(cls)
        generator.on_gpu = is_cuda(device)
        return generator

    def __init__(self, device="cpu"):
        pass

    @property
    def device(self):
        return GPU if self.on_gpu else CPU


class GlobalGenerator:
    device = GPU

    def __getattr__(self, name):
        return getattr(torch.default_generator, name)


class Device(contextlib.nullcontext):
    pass


class PretendGpu(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.free_bytes = 16_000_000_000
        self.backward_on_gpu = False

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        if name in UNTOUCHED:
            return function(*args, **kwargs)
        if name == "__get__":
            return self._attribute(function, args[0])
        if name == "backward":
            return self._backward(args[0])
        if name == "grad":
            pairs = zip(function(*args, **kwargs), tensors_in(args[1]), strict=True)
            return tuple(tagged(grad) if grad is not None and on_gpu(of) else grad for grad, of in pairs)
        if name in ("to", "cpu", "cuda", "type_as"):
            return self._moved(function, name, args, kwargs)
        gpu = self._checked_device(name, args, kwargs)
        return self._placed(function(*args, **kwargs), gpu, name)

    def _attribute(self, getter, tensor):
        name = getattr(getter.__self__, "__name__", "")
        if not on_gpu(tensor):
            return getter(tensor)
        value = GPU_ATTRIBUTES[name] if name in GPU_ATTRIBUTES else getter(tensor)
        return tagged(value) if isinstance(value, Tensor) else value

    def _backward(self, loss):
        """Inside the mode, so that the backward pass of a custom Function is watched too."""
        self.backward_on_gpu, ones = on_gpu(loss), torch.ones_like(loss)
        with self:
            engine = torch.autograd.Variable._execution_engine
            engine.run_backward((loss,), (ones,), False, False, (), allow_unreachable=True, accumulate_grad=True)

    def _moved(self, function, name, args, kwargs):
        tensor, *rest = args
        gpu = {"cpu": False, "cuda": True}.get(name, on_gpu(tensor))
        moved = tensor
        if name in ("to", "type_as"):
            for place, argument in enumerate(rest):
                if isinstance(argument, Tensor):
                    gpu = on_gpu(argument)
                elif isinstance(argument, str | torch.device):
                    gpu, rest[place] = is_cuda(argument), CPU
            if kwargs.get("device") is not None:
                gpu, kwargs["device"] = is_cuda(kwargs["device"]), CPU
            moved = function(tensor, *rest, **kwargs)
        if gpu != on_gpu(tensor):
            moved = moved.clone()
        return tagged(moved) if gpu else moved

    def _checked_device(self, name, args, kwargs):
        """Whether the result is on the GPU."""
        tensors = tensors_in(args, kwargs)
        gpu = any(map(on_gpu, tensors))
        if gpu and name in ("numpy", "__array__"):
            raise DeviceError("can't convert cuda:0 device type tensor to numpy")
        if gpu and name in PRODUCTS and not tensors[0].is_floating_point():
            raise DeviceError(f"{name} is not implemented for integers on CUDA")
        if gpu and name in ("__getitem__", "__setitem__"):
            self._check_indexing(*args)
            gpu = on_gpu(args[0])
        elif gpu and name in ACROSS_DEVICES:
            gpu = on_gpu(tensors[0])
        elif gpu:
            strays = [tensor for tensor in tensors if not on_gpu(tensor) and (tensor.dim() or name in NO_SCALARS)]
            in_place = name.endswith("_") and not name.endswith("__")
            if strays or (in_place and not on_gpu(tensors[0])):
                raise DeviceError(f"{name} expected all tensors to be on the same device")
        if kwargs.get("device") is not None:
            gpu, kwargs["device"] = is_cuda(kwargs["device"]), CPU
        if kwargs.get("generator") is not None and getattr(kwargs["generator"], "on_gpu", False) != gpu:
            raise DeviceError(f"{name} got a generator of the other device")
        return gpu

    def _check_indexing(self, tensor, index, value=None):
        indexes = [part for part in tensors_in(index) if part.dim() or part.dtype == torch.bool]
        if not on_gpu(tensor) and any(map(on_gpu, indexes)):
            raise DeviceError("indices should be either on cpu or on the same device as the indexed tensor")
        if indexes and isinstance(value, Tensor) and value.dim() and on_gpu(value) != on_gpu(tensor):
            raise DeviceError("index_put_ expected all tensors to be on the same device")

    def _placed(self, result, gpu, name):
        if name == "__set__":
            return result
        shares_a_storage = not gpu or name in ("as_tensor", "asarray")
        if isinstance(result, Tensor) and on_gpu(result) != gpu and shares_a_storage:
            result = result.clone()
        for tensor in tensors_in(result) if gpu else ():
            tagged(tensor)
        return result


def install(monkeypatch):
    """Patches torch until `monkeypatch` is undone. Work inside the mode that this returns sees a GPU."""
    # These subclass or register what is patched below.
    import torch._dynamo
    import torch_geometric.nn  # noqa: F401

    mode = PretendGpu()
    mode.fraction = 1.0
    cuda = {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "init": lambda: None,
        "synchronize": lambda device=None: None,
        "get_arch_list": lambda: ["sm_80"],
        "get_device_capability": lambda device=None: (8, 0),
        "get_device_name": lambda device=None: "Pretend",
        "memory_reserved": lambda device=None: 0,
        "memory_allocated": lambda device=None: 0,
        "mem_get_info": lambda device=None: (mode.free_bytes, mode.free_bytes),
        "get_per_process_memory_fraction": lambda device=None: mode.fraction,
        "set_per_process_memory_fraction": lambda fraction, device=None: setattr(mode, "fraction", fraction),
        "is_current_stream_capturing": lambda: False,
        "is_bf16_supported": lambda *arguments, **options: True,
        "device": Device,
        "default_generators": (GlobalGenerator(),),
    }
    for name, value in cuda.items():
        monkeypatch.setattr(torch.cuda, name, value)
    # In a CUDA build of torch, the optimizers would ask the real driver for its stream.
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda check_available=False: None)
    monkeypatch.setattr(torch, "Generator", Generator)

    def with_tagged_gradients(backward):
        def wrapped(node, *gradients):
            for gradient in tensors_in(gradients) if mode.backward_on_gpu else ():
                tagged(gradient)
            return backward(node, *gradients)

        return wrapped

    node = torch.autograd.function.BackwardCFunction
    for name in ("apply", "apply_boxed"):
        if hasattr(node, name):
            monkeypatch.setattr(node, name, with_tagged_gradients(getattr(node, name)))
    return mode
