"""What a series freezes: the scope, the evaluator's files and the metric."""
