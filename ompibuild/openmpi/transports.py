"""How Open MPI and UCX read the settings that choose a transport."""

_OFF = ("0", "n", "no", "off", "f", "false", "disabled")
IPC_SWITCH = "OMPI_MCA_btl_smcuda_use_cuda_ipc"


def switches_off(value: str) -> bool:
    return value.lower() in _OFF


def leaves_out(selection: str, *names: str) -> bool:
    """For a list such as `a,b` or `^a,b`. In UCX's, a backslash only turns off an alias."""
    listed = {word.lstrip("\\") for word in selection.removeprefix("^").split(",")}
    return bool(selection) and listed.isdisjoint(names) != selection.startswith("^")


def leaves_out_cuda_ipc(ucx_tls: str) -> bool:
    return leaves_out(ucx_tls, "cuda_ipc", "cuda", "all")
