"""From a command line to its jobs: plans, ids, locks and receipts."""
