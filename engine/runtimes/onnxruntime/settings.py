"""The session options that change how much memory ONNX Runtime takes."""

from typing import NamedTuple


class Settings(NamedTuple):
    """The defaults are the runtime's own."""

    memory_pattern: bool = True  # from the second run on, one more block holds all the activations
    arena: bool = True  # memory that a run frees is kept for the next
    prepacking: bool = True  # kernels keep their weights in a layout of their own
    optimises: bool = True  # it rewrites the graph while it loads; needless for a file that it saved itself
    threads: int | None = None  # None is one for each core

    def lines(self) -> list[str]:
        """Python that makes `options`, for `onnxruntime.InferenceSession(path, options)`."""
        lines = ["options = onnxruntime.SessionOptions()"]
        if not self.memory_pattern:
            lines.append("options.enable_mem_pattern = False")
        if not self.arena:
            lines.append("options.enable_cpu_mem_arena = False")
        if not self.prepacking:
            lines.append('options.add_session_config_entry("session.disable_prepacking", "1")')
        if not self.optimises:
            lines.append("options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL")
        if self.threads:
            lines.append(f"options.intra_op_num_threads = {self.threads:d}")
        return lines


DEFAULTS = Settings()
