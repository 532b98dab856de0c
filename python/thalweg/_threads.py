"""Lets threadpoolctl limit Thalweg's threads in the whole process.

It finds OpenMP by itself, but a limit on that holds only in the thread that sets it.
"""

from thalweg import _core


def register_with_threadpoolctl() -> None:
    try:
        import threadpoolctl
    except ImportError:
        return
    if not hasattr(threadpoolctl, "register"):
        return

    class Controller(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = "openmp"
        internal_api = "thalweg"
        filename_prefixes = ("libthalweg.",)
        unlimited = 0  # what it last reported when there was no limit

        def get_num_threads(self) -> int:
            if limit := _core.thread_limit():
                return limit
            self.__class__.unlimited = _core.thread_count()
            return self.unlimited

        def set_num_threads(self, num_threads: int) -> None:
            # threadpoolctl ends a limit by setting what it read before. The count may grow after that.
            _core.set_thread_limit(0 if num_threads == self.unlimited else num_threads)

        def get_version(self) -> str:
            return _core.version

    threadpoolctl.register(Controller)
