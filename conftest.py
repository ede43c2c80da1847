pytest_plugins = ["cuda_harness"]


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run the benchmarks at full size")
    parser.addoption("--peers", metavar="PYTHON", help="the Python that has Brian2 and NEST")
