"""The worker: payloads in; scored posts and totals out."""
