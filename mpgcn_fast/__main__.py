from mpgcn_fast.cli import main

raise SystemExit(main())
