/* A doubly linked list of links that are embedded in their items. Zeroed, a list is empty and a
 * link is in no list. A list that has held an item must not be moved. */
#ifndef EDDY_BASE_LIST_H
#define EDDY_BASE_LIST_H

#include "base/memory.h"

typedef struct eddy__link {
    struct eddy__link *next, *prev;
} eddy__link;

typedef struct {
    eddy__link ends;
} eddy__list;

static inline bool eddy__link_is_listed(const eddy__link *link)
{
    return link->next != NULL;
}

static inline bool eddy__list_is_empty(const eddy__list *list)
{
    return list->ends.next == NULL || list->ends.next == &list->ends;
}

/* These three give NULL where there is no such link. */
static inline eddy__link *eddy__list_next(const eddy__list *list, const eddy__link *link)
{
    return link->next == &list->ends ? NULL : link->next;
}

static inline eddy__link *eddy__list_first(const eddy__list *list)
{
    return eddy__list_next(list, &list->ends);
}

static inline eddy__link *eddy__list_last(const eddy__list *list)
{
    return eddy__list_is_empty(list) ? NULL : list->ends.prev;
}

static inline void eddy__link_insert_after(eddy__link *place, eddy__link *link)
{
    link->prev = place;
    link->next = place->next ? place->next : place;
    link->next->prev = link;
    place->next = link;
}

static inline void eddy__list_prepend(eddy__list *list, eddy__link *link)
{
    eddy__link_insert_after(&list->ends, link);
}

static inline void eddy__list_append(eddy__list *list, eddy__link *link)
{
    eddy__link_insert_after(list->ends.prev ? list->ends.prev : &list->ends, link);
}

/* Does nothing to a link that is in no list. */
static inline void eddy__link_remove(eddy__link *link)
{
    if (!eddy__link_is_listed(link))
        return;
    link->prev->next = link->next;
    link->next->prev = link->prev;
    *link = (eddy__link){0};
}

static inline void *eddy__link_item(eddy__link *link, size_t offset)
{
    return link ? (char *)link - offset : NULL;
}

/* The item that holds `link`, or NULL if `link` is NULL. */
#define EDDY__ITEM(link, type, member) ((type *)eddy__link_item(link, offsetof(type, member)))
#define EDDY__LIST_FIRST(list, type, member) EDDY__ITEM(eddy__list_first(list), type, member)

/* Declares `item` and visits each in order. The body may remove `item`, but no other. */
#define EDDY__LIST_EACH(list, type, member, item)                                                  \
    for (type *item = EDDY__LIST_FIRST(list, type, member), *item##_next = NULL;                   \
         item != NULL &&                                                                           \
         (item##_next = EDDY__ITEM(eddy__list_next(list, &item->member), type, member), true);     \
         item = item##_next)

#endif
