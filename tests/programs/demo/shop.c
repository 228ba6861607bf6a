// The program of `make demo` and of the guide: a day's orders, in a database in memory. It knows nothing of
// memlog. Its argument is the number of receipts to print.
#define _GNU_SOURCE
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

static sqlite3* shop;

static void check(int status) {
  if (status == SQLITE_OK) return;
  fprintf(stderr, "shop: %s\n", sqlite3_errmsg(shop));
  exit(1);
}

static void load_orders(void) {
  check(sqlite3_exec(
      shop,
      "CREATE TABLE orders(id INTEGER PRIMARY KEY, customer TEXT, item TEXT, price REAL);"
      "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300000) "
      "INSERT INTO orders SELECT i, 'customer-' || (i * 7919 % 20011), 'item-' || (i * 31 % 4999),"
      "i % 977 / 7.0 FROM n",
      NULL, NULL, NULL));
}

static void index_customers(void) {
  check(sqlite3_exec(shop, "CREATE INDEX by_customer ON orders(customer)", NULL, NULL, NULL));
}

static void rank_items(void) {
  check(sqlite3_exec(shop, "SELECT item, sum(price) FROM orders GROUP BY item ORDER BY 2 DESC", NULL, NULL,
                     NULL));
}

static char* format_receipt(sqlite3_stmt* order) {
  char* receipt = NULL;
  if (asprintf(&receipt, "%-30s %-30s %8.2f", sqlite3_column_text(order, 0), sqlite3_column_text(order, 1),
               sqlite3_column_double(order, 2)) < 0)
    exit(1);
  return receipt;
}

// It forgets to free the receipts.
static void print_receipts(int count) {
  sqlite3_stmt* orders = NULL;
  check(sqlite3_prepare_v2(shop, "SELECT customer, item, price FROM orders ORDER BY customer", -1, &orders,
                           NULL));
  for (int i = 0; i < count && sqlite3_step(orders) == SQLITE_ROW; i++) puts(format_receipt(orders));
  check(sqlite3_finalize(orders));
}

int main(int argc, char** argv) {
  check(sqlite3_open(":memory:", &shop));
  check(sqlite3_exec(shop, "PRAGMA temp_store = MEMORY", NULL, NULL, NULL));
  load_orders();
  index_customers();
  rank_items();
  print_receipts(argc > 1 ? atoi(argv[1]) : 80000);
  return sqlite3_close(shop);
}
