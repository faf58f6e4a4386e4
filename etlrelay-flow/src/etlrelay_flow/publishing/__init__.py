"""Making a run's outputs visible, and mending what an interrupted run left."""
