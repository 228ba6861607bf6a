// Fills Qt's containers, and has Qt compile patterns, which is no wrapper's work.
// pkg-config: Qt5Core
#include <QByteArray>
#include <QHash>
#include <QMap>
#include <QRegularExpression>
#include <QStringList>
#include <QVector>

QStringList names;
QHash<int, QByteArray> blobs;
QMap<QString, QVector<double>> prices;
QList<QRegularExpression> patterns;

[[gnu::noinline]] void fill_names() {
  for (int i = 0; i < 20000; i++) names << QString("name %1").arg(i).toUpper();
}

[[gnu::noinline]] void fill_blobs() {
  for (int i = 0; i < 20000; i++) blobs[i] = QByteArray(100, 'x');
}

[[gnu::noinline]] void fill_prices() {
  for (int i = 0; i < 2000; i++) prices[QString::fromUtf8(QByteArray::number(i))].resize(20);
}

[[gnu::noinline]] void compile_patterns(int count) {
  for (int i = 0; i < count; i++) {
    patterns << QRegularExpression(QString("(order|item)-[0-9]{%1}").arg(i % 50 + 1).repeated(20));
    if (!patterns.last().isValid()) abort();
  }
}

int main(int argc, char** argv) {
  fill_names();
  fill_blobs();
  fill_prices();
  if (argc > 1) compile_patterns(atoi(argv[1]));
  return 0;
}
