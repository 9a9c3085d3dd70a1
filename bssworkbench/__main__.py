from bssworkbench.cli import main

main()
