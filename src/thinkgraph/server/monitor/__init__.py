"""`thinkgraph watch`. The script and the server are separate processes.

In the script's process, `launcher` runs the script, and `probe` sends its runs as `messages`. In
the server's, `script_process` receives them, `run_tree` holds them, and `app` serves them.
"""
