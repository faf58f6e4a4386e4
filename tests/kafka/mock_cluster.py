"""librdkafka's mock cluster, through ctypes, since Python has no way to inject its faults."""

import ctypes
from contextlib import contextmanager
from ctypes import POINTER, byref, c_char_p, c_int, c_int16, c_int64, c_size_t, c_void_p
from enum import IntEnum
from functools import cache

from confluent_kafka import cimpl

from tests.support.topics import Topic


class Request(IntEnum):
    PRODUCE = 0
    FETCH = 1
    LIST_OFFSETS = 2
    METADATA = 3
    OFFSET_COMMIT = 8
    FIND_COORDINATOR = 10
    API_VERSIONS = 18
    INIT_PRODUCER_ID = 22


_SIGNATURES = {
    "conf_new": (c_void_p,),
    "conf_set": (c_int, c_void_p, c_char_p, c_char_p, c_char_p, c_size_t),
    "new": (c_void_p, c_int, c_void_p, c_char_p, c_size_t),
    "destroy": (None, c_void_p),
    "mock_cluster_new": (c_void_p, c_void_p, c_int),
    "mock_cluster_destroy": (None, c_void_p),
    "mock_cluster_bootstraps": (c_char_p, c_void_p),
    "mock_set_controller_id": (None, c_void_p, c_int),
    "mock_topic_create": (c_int, c_void_p, c_char_p, c_int, c_int),
    "mock_topic_set_error": (None, c_void_p, c_char_p, c_int),
    "mock_partition_set_leader": (c_int, c_void_p, c_char_p, c_int, c_int),
    "mock_partition_delete_records": (c_int, c_void_p, c_char_p, c_int, c_int64),
    "mock_broker_set_down": (c_int, c_void_p, c_int),
    "mock_broker_set_up": (c_int, c_void_p, c_int),
    "mock_push_request_errors_array": (None, c_void_p, c_int16, c_size_t, POINTER(c_int)),
    "mock_clear_request_errors": (None, c_void_p, c_int16),
    "mock_start_request_tracking": (None, c_void_p),
    "mock_get_requests": (POINTER(c_void_p), c_void_p, POINTER(c_size_t)),
    "mock_request_api_key": (c_int16, c_void_p),
    "mock_request_destroy_array": (None, POINTER(c_void_p), c_size_t),
}


@cache
def _function(name):
    # The extension's handle also finds the functions of the librdkafka that it is linked to.
    function = getattr(ctypes.CDLL(cimpl.__file__), f"rd_kafka_{name}")
    function.restype, *arguments = _SIGNATURES[name]
    function.argtypes = arguments
    return function


def _call(name, *arguments):
    return _function(name)(*(one.encode() if isinstance(one, str) else one for one in arguments))


@contextmanager
def mock_cluster(brokers=1):
    settings = _call("conf_new")
    _call("conf_set", settings, "log_level", "0", None, 0)
    owner = _call("new", 0, settings, None, 0)
    handle = _call("mock_cluster_new", owner, brokers)
    try:
        yield MockCluster(handle)
    finally:
        _call("mock_cluster_destroy", handle)
        _call("destroy", owner)


class MockCluster:
    def __init__(self, handle):
        self._handle, self._due = handle, {}
        self.address = self.call("cluster_bootstraps").decode()
        self.call("set_controller_id", 1)
        self.call("start_request_tracking")

    def call(self, name, *arguments):
        return _call(f"mock_{name}", self._handle, *arguments)

    def topic(self, partitions=1):
        topic = Topic(self.address, partitions, create=False)
        assert self.call("topic_create", topic.name, partitions, 1) == 0
        return topic

    def fail(self, request, code, *, after=0, times=1):
        """Answer that kind of request with an error, once `after` more have been served."""
        codes = [0] * after + [code] * times
        self.call("push_request_errors_array", request, len(codes), (c_int * len(codes))(*codes))
        self._due[request] = self._count(request) + len(codes)

    def has_failed(self, request):
        """Whether every error has been given."""
        return self._count(request) >= self._due[request]

    def heal(self):
        for request in Request:
            self.call("clear_request_errors", request)

    def _count(self, request):
        requests = self.call("get_requests", byref(count := c_size_t()))
        keys = [_call("mock_request_api_key", requests[n]) for n in range(count.value)]
        _call("mock_request_destroy_array", requests, count)
        return keys.count(request)
