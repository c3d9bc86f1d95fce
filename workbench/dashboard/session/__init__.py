"""What a tab asks for, and what the server holds for it: files, plans and jobs."""
