# Variables that expand themselves twice over.
rest = $(wordlist 2,$(words $1),$1)
subsets = $(if $1,$(call subsets,$(call rest,$1),$2$(firstword $1)) $(call subsets,$(call rest,$1),$2),$2)
all:
	@echo $(words $(call subsets,a b c d e f g h i j k l m n o,))
