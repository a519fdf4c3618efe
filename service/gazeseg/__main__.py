from gazeseg.cli import main

main()
