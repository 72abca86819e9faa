from classmark_cli.main import main

main(prog_name="classmark")
