from genmetrics.cli import main

main()
