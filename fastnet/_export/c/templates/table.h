#define NET_FIELDS $count

/* One row of the table. A missing number is NAN, and a missing text is NULL or empty. Numbers come without their unit.
   Text is UTF-8, with the bytes C0 80 for a NUL inside it. A category that training did not have gets an answer too. */
typedef struct net_row {
$fields
} net_row;

/* A row in which every value is missing. */
net_row net_empty_row(void);

/* The name of the column behind a field, counting from 0, or NULL if there is no such field. */
const char *net_column(int field);
