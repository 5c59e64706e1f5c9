# The libraries behind the public headers: the parts of the simulator that each needs, with no other name exported.
OBJCOPY ?= objcopy
PUBLIC_LIBRARIES := $(BUILD)/libgpusim_acta.a $(BUILD)/libgpusim_study.a
$(BUILD)/libgpusim_acta.a: EXPORTED := gpusim_acta_table gpusim_acta_choose
$(BUILD)/libgpusim_study.a: EXPORTED := gpusim_run $(addprefix gpusim_point_,read free number text)
$(PUBLIC_LIBRARIES): $(LIBRARY)
	$(CC) -r -nostdlib $(EXPORTED:%=-u %) $< -o $(@:.a=.o)
	$(OBJCOPY) $(EXPORTED:%=-G %) $(@:.a=.o)
	@rm -f $@
	@$(AR) qcs $@ $(@:.a=.o)

all: $(BUILD)/libgpusim_acta.a
install: $(PUBLIC_LIBRARIES)
