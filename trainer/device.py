"""Where torch trains, and at what precision."""

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def half_precision() -> torch.autocast:
    """Without bfloat16 instructions the type is emulated, and far slower than float32."""
    if DEVICE == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(DEVICE, torch.bfloat16, enabled=native)
