"""Drives Faust by whole batches, since it spends hundreds of microseconds on each event.

Every use of Faust's and aiokafka's private hooks is in this package, and those two are pinned for
its sake.
"""
