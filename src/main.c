#include "base/signals.h"
#include "cli/command.h"

int main(int count, char **words) {
    alloc_prefer_huge_pages();
    signals_watch();
    World world = world_start();
    ExitStatus status = cli_run(&world, (const char *const *)words + (count > 0));
    world_finish(&world);
    return (int)status;
}
