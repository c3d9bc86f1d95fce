"""The levers that lower the bound itself. Each rewrites what is planned, so lowering and the strategies know none."""
