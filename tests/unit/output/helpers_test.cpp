// What the output formats share: units, escaping, widths and the JSON writer.
#include <gtest/gtest.h>

#include <cmath>
#include <sstream>

#include "base/escape.h"
#include "base/units.h"
#include "output/formats.h"
#include "output/json_writer.h"
#include "output/text_width.h"

namespace memlog {
namespace {

using namespace std::chrono_literals;

TEST(Units, SizesHaveThreeDigitsInPowersOf1024) {
  EXPECT_EQ(format_bytes(0), "0 B");
  EXPECT_EQ(format_bytes(1023), "1023 B");
  EXPECT_EQ(format_bytes(1536), "1.50 KiB");
  EXPECT_EQ(format_bytes(1152), "1.13 KiB");
  EXPECT_EQ(format_bytes(10239), "10.0 KiB");
  EXPECT_EQ(format_bytes((1 << 20) - 1), "1.00 MiB");
  EXPECT_EQ(format_bytes(UINT64_MAX), "16.0 EiB");
  EXPECT_EQ(format_signed_bytes(2048), "+2.00 KiB");
  EXPECT_EQ(format_signed_bytes(INT64_MIN), "-8.00 EiB");
}

TEST(Units, CountsAreGroupedOrShortened) {
  EXPECT_EQ(format_count(999), "999");
  EXPECT_EQ(format_count(1234567), "1,234,567");
  EXPECT_EQ(format_short_count(99999), "99,999");
  EXPECT_EQ(format_short_count(999999), "1.00 M");
  EXPECT_EQ(format_count_of(1, "block"), "1 block");
  EXPECT_EQ(format_count_of(1000, "process", "processes"), "1,000 processes");
}

TEST(Units, TimesTakeTheUnitThatSuitsThem) {
  EXPECT_EQ(format_duration(850ns), "850 ns");
  EXPECT_EQ(format_duration(12500ns), "12.5 us");
  EXPECT_EQ(format_duration(999999us), "1.00 s");
  EXPECT_EQ(format_duration(245s), "4m 05s");
  EXPECT_EQ(format_duration(130min), "2h 10m");
}

TEST(Units, ASmallShareIsNeverZeroNorALargeOneAll) {
  EXPECT_EQ(format_share(0, 0), "0%");
  EXPECT_EQ(format_share(1, 1e6), "<0.1%");
  EXPECT_EQ(format_share(35, 1000), "3.5%");
  EXPECT_EQ(format_share(999, 1000), ">99%");
  EXPECT_EQ(format_share(5, 5), "100%");
}

TEST(Escape, MalformedUtf8IsSpelledOutAndTheRestKept) {
  EXPECT_EQ(valid_utf8("é日😀"), "é日😀");
  EXPECT_EQ(valid_utf8("a\xff!"), R"(a\xff!)");
  EXPECT_EQ(valid_utf8("\xc0\xaf"), R"(\xc0\xaf)");                  // Overlong.
  EXPECT_EQ(valid_utf8("\xed\xa0\x80"), R"(\xed\xa0\x80)");          // A surrogate.
  EXPECT_EQ(valid_utf8("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");  // Past U+10FFFF.
  EXPECT_EQ(valid_utf8("\xe6\x97"), R"(\xe6\x97)");                  // Cut short.
}

TEST(Escape, NothingCanCommandATerminal) {
  EXPECT_EQ(printable("\x1b[2J\n\t\x7f\xc2\x9b"), R"(\x1b[2J\n\t\x7f\u009b)");
  EXPECT_EQ(printable(std::string{'\xe2', '\x80', '\xae'}), "\\u202e");
  EXPECT_EQ(printable_ascii("é😀"), "\\u00e9\\U0001f600");
}

TEST(Escape, JsonStringsAreSafeInsideAScript) {
  EXPECT_EQ(json_string("a\"\\\n\xff"), R"("a\"\\\u000a\\xff")");
  EXPECT_EQ(json_string("</script><!--"), "\"<\\u002fscript><\\u0021--\"");
}

TEST(Escape, XmlHasNoMarkupOrBannedCharacters) {
  EXPECT_EQ(xml_text("<a b='c'>&\"\x01"), R"(&lt;a b=&#39;c&#39;&gt;&amp;&quot;\x01)");
}

TEST(Escape, CsvFieldsAreQuotedAndNeverFormulas) {
  EXPECT_EQ(csv_field("parser"), "parser");
  EXPECT_EQ(csv_field("map<a, \"b\">"), R"("map<a, ""b"">")");
  for (const std::string formula : {"=1+1", "+1", "-1", "@x", " =1"})
    EXPECT_EQ(csv_field(formula), "'" + formula);
}

TEST(Width, CountsColumnsRatherThanBytes) {
  EXPECT_EQ(width_of("日本語"), 6);
  EXPECT_EQ(width_of("e\xcc\x81"), 1);
  EXPECT_EQ(width_of("\x1b[1mab\x1b[0m"), 2);
  EXPECT_EQ(start_of("日本語", 5), "日本");
}

TEST(Width, LongNamesLoseTemplateArgumentsFirst) {
  const std::string name = "Index<std::map<std::string, int>>::insert";
  EXPECT_EQ(shortened(name, 41, "…"), name);
  EXPECT_EQ(shortened(name, 30, "…"), "Index<std::map<…>>::insert");
  EXPECT_EQ(shortened(name, 20, "…"), "Index<…>::insert");
  EXPECT_EQ(shortened(name, 11, "…"), "Inde…insert");
  EXPECT_EQ(shortened("Stream::operator<<::helper", 16, "…"), "Stream…<::helper");
}

TEST(JsonWriter, PlacesCommasAndIndentsOnlyTheOuterLevels) {
  std::ostringstream out;
  JsonWriter json(out, 1);
  json.object([&] {
    json.field("values", std::vector<int>{1, -2});
    json.key("empty").array([] {});
    json.key("inner").object([&] {
      json.field("time", Duration(1500us));
      json.field("unknown", std::nan(""));
    });
  });
  EXPECT_EQ(out.str(),
            "{\n  \"values\": [1,-2],\n  \"empty\": [],\n  \"inner\": {\"time\":1.5,\"unknown\":null}\n}");
}

TEST(Formats, AFileNameImpliesItsFormatInAnyCase) {
  EXPECT_EQ(format_of_file("out/Report.SVG")->name, "svg");
  EXPECT_EQ(format_of_file("a.b.json")->name, "json");
  EXPECT_EQ(format_of_file("json.csv/report"), nullptr);
}

}  // namespace
}  // namespace memlog
