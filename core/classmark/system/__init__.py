"""What classmark needs of the machine: processors, private files and clusters."""
