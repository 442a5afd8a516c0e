from conceptgrid.cli import main

main()
