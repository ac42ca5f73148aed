//! A lock on a Kubernetes Lease.
