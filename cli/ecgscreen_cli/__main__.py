from ecgscreen_cli.main import main

main(prog_name="ecgscreen")
