#include "metrics/cells.h"

#include "base/memory.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    PAGE_CELLS = 1024,
    PAGES = 4096,
    SPARE_PAGES = 64, /* for series that cannot be refused */
    CACHE_LINE = 128,
};

struct page {
    char before[CACHE_LINE];
    _Atomic double cells[PAGE_CELLS];
    char after[CACHE_LINE];
};

/* One thread's cells. When the thread ends, the next new one takes over the shard and its counts.
 */
struct shard {
    struct shard *next;
    atomic_bool taken;
    struct page *_Atomic pages[PAGES];
};

static struct shard *_Atomic shards;
static _Thread_local struct shard *own_shard;
static pthread_key_t thread_end;
static uint32_t cells_reserved;

bool eddy__cells_reserve(uint32_t count, bool may_refuse, uint32_t *first)
{
    if (may_refuse && cells_reserved + count > (PAGES - SPARE_PAGES) * PAGE_CELLS)
        return false;
    *first = cells_reserved;
    cells_reserved += count;
    EDDY__ASSERT(cells_reserved <= PAGES * PAGE_CELLS);
    return true;
}

static void leave_shard(void *shard)
{
    own_shard = NULL;
    atomic_store(&((struct shard *)shard)->taken, false);
}

static void create_key(void)
{
    EDDY__ASSERT(pthread_key_create(&thread_end, leave_shard) == 0);
}

static struct shard *take_shard(void)
{
    struct shard *shard = atomic_load(&shards);
    while (shard != NULL && atomic_exchange(&shard->taken, true))
        shard = shard->next;
    if (shard == NULL) {
        shard = EDDY__NEW(struct shard);
        shard->taken = true;
        while (!atomic_compare_exchange_weak(&shards, &shard->next, shard))
            continue;
    }
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    pthread_setspecific(thread_end, shard);
    return shard;
}

void eddy__cell_add(uint32_t cell, double amount)
{
    if (own_shard == NULL)
        own_shard = take_shard();
    struct page *_Atomic *slot = &own_shard->pages[cell / PAGE_CELLS];
    struct page *page = atomic_load_explicit(slot, memory_order_relaxed);
    if (page == NULL) {
        page = EDDY__NEW(struct page);
        atomic_store(slot, page);
    }
    _Atomic double *value = &page->cells[cell % PAGE_CELLS];
    atomic_store_explicit(value, atomic_load_explicit(value, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

double eddy__cell_total(uint32_t cell)
{
    double total = 0;
    for (struct shard *shard = atomic_load(&shards); shard != NULL; shard = shard->next) {
        struct page *page = atomic_load(&shard->pages[cell / PAGE_CELLS]);
        if (page != NULL)
            total += atomic_load_explicit(&page->cells[cell % PAGE_CELLS], memory_order_relaxed);
    }
    return total;
}
