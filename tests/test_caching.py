import time
from concurrent.futures import ThreadPoolExecutor

from llmevalrec_core.caching import locked_cached_property


def test_threads_that_ask_at_once_get_one_value():
    class Index:
        @locked_cached_property
        def value(self):
            time.sleep(0.05)
            return object()

    index = Index()
    with ThreadPoolExecutor(4) as pool:
        assert len({*pool.map(lambda _: index.value, range(4))}) == 1
