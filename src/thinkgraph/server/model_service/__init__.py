"""`thinkgraph serve --model`: a saved model's predictions over HTTP."""
