apiVersion: v2
name: ecgscreen
description: Screens 12-lead ECGs for hyperthyroidism and early Parkinson's disease
version: 1.0.0
# For the `sleep` action before a pod stops.
kubeVersion: ">=1.30.0-0"
