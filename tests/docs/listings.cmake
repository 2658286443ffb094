# Sets `result`_count, and `result`_0 and so on, to the blocks of a Markdown page that are fenced as
# `language`.
function(read_listings page language result)
  file(READ ${page} rest)
  set(count 0)
  while(rest MATCHES "```${language}\n(.*)")
    set(rest "${CMAKE_MATCH_1}")
    string(FIND "${rest}" "```" end)
    string(SUBSTRING "${rest}" 0 ${end} listing)
    set(${result}_${count} "${listing}" PARENT_SCOPE)
    math(EXPR count "${count} + 1")
  endwhile()
  set(${result}_count ${count} PARENT_SCOPE)
endfunction()
